"""Makes random Jinja templates from a grammar, the same ones for the same seed.

`<name>` in a rule stands for one of that name's rules. The grammar stays clear of the differences
that docs/templates.md lists: it turns generators into lists, keeps integers small, and calls no
method on a safe string.
"""

import random
import re

CONTEXT = {
    "i": 7,
    "f": 2.5,
    "s": "Hello wide-World é",
    "ints": [3, 1, 2, 3],
    "words": ["pear", "Apple", "fig", "apple"],
    "d": {"b": 2, "a": 1, "C": 3},
    "hosts": [
        {"n": "web", "cpu": 2, "up": True, "net": {"dc": "x"}},
        {"n": "Db", "cpu": 8, "up": False, "net": {"dc": "Y"}},
        {"n": "app", "cpu": 2, "up": True, "net": {"dc": "y"}},
    ],
    "tree": [{"v": 1, "kids": [{"v": 2, "kids": []}, {"v": 3, "kids": []}]}, {"v": 4, "kids": []}],
    "x": "outer x",
    "y": 5,
}

# Rules are separated by " ¦ " or a line break. Only those before "¦¦" are used once a template is
# deep enough, so they must end the recursion.
EXPRESSIONS = r"""
small: 0 ¦ 1 ¦ 2 ¦ 3 ¦ 5 ¦ 9 ¦ -1 ¦ -2 ¦ -4
count: 1 ¦ 2 ¦ 3 ¦ 4 ¦ 7 ¦ 12
bound: <small> ¦ <small> ¦ none
flag: true ¦ false
var: x ¦ y ¦ z
int: <small> ¦ <small> ¦ i ¦ 42 ¦ 1_000 ¦ 0x1F ¦ 0o17 ¦ 0b11 ¦ d.a ¦ d['b'] ¦ ints.0 ¦¦
    (<int> + <int>) ¦ <int> - <int> * <small> ¦ (<int> // <int>) ¦ (<int> % <int>) ¦ (-<int>)
    ((<small>) ** 3) ¦ (<seq>|length) ¦ (<str>|int) ¦ (<str>|int(3, 16)) ¦ (<float>|int)
    (<int>|abs) ¦ (<ints>|sum) ¦ <ints>[<small>] ¦ (<ints>|first) ¦ (<ints>|last) ¦ (<ints>|min)
    <str>.find(<bit>) ¦ <str>.rfind(<bit>, <bound>, <bound>) ¦ <str>.count(<bit>, <bound>)
    <str>.index(<bit>) ¦ <ints>.index(<small>) ¦ <ints>.count(<small>) ¦ (<str>|wordcount)
    (hosts|sum(attribute='cpu', start=<int>)) ¦ <dict>.get(<key>, <int>) ¦ ((<int>)|round(-1))
    (<int> if <bool> else <int>) ¦ (<ints>|list).pop(<small>) ¦ (<ints>|max)
float: f ¦ 0.1 ¦ 1.0 ¦ 2.675 ¦ 1e3 ¦ 1.5e-7 ¦ 123456.789 ¦ -0.5 ¦¦
    (<float> + <number>) ¦ (<float> * <number>) ¦ (<number> / <number>) ¦ (<float> // <number>)
    (<float> % <number>) ¦ ((<float>)|round(<small>)) ¦ (<number>|float) ¦ (<str>|float)
    ((<float>)|round(<count> % 3, 'ceil')) ¦ ((<number>)|round(1, 'floor')) ¦ (2 ** -<count>)
    (<float>|abs) ¦ ((hosts + [1])|selectattr('cpu', 'gt', <small>)|map(attribute='cpu')|first / 2)
number: <int> ¦ <float>
bit: 'a' ¦ 'l' ¦ ' ' ¦ '' ¦ 'é' ¦ 'll' ¦ ',' ¦ '-'
key: 'a' ¦ 'b' ¦ 'C' ¦ 'zz' ¦ 1 ¦ 1.0 ¦ none ¦ (1, 'a')
str: s ¦ <bit> ¦ 'a,b,,c' ¦ "it's" ¦ '  pad\t ' ¦ 'ÀbÇ straße' ¦ '12' ¦ ' -3.5 ' ¦ 'ff' ¦ '1_0'
    'one\ntwo\r\n\nthree\n' ¦ 'q"\\ \x41\u00e9\101\d' ¦ "a" 'b' ¦ 'x1 (y2)_z' ¦ '<b>&</b> %}}'
    'the quick-witted brown fox--a well-to-do one--jumps extraordinarily high' ¦ 'Ab Cd' ¦¦
    (<str> ~ <any>) ¦ (<str> + <str>) ¦ (<bit> * <small>) ¦ <str>[<small>] ¦ <str>[<slice>]
    <str>.<recase>() ¦ (<str>|<casefilter>) ¦ <str>.<strip>() ¦ <str>.<strip>('a é')
    <str>.replace(<bit>, <bit>) ¦ (<str>|replace(<bit>, <small>, <small>)) ¦ <bit>.join(<strs>)
    (<list>|join(<bit>)) ¦ (hosts|join('+', attribute='net.dc')) ¦ (<any>|string) ¦ (<str>|trim)
    <str>.<pad>(<count> * 2, '*') ¦ (<str>|center(<count>)) ¦ <str>.zfill(<count>)
    <str>.expandtabs(<small>) ¦ <str>.removeprefix(<bit>) ¦ <str>.removesuffix(<bit>)
    (<str>|indent(<small>, <flag>, <flag>)) ¦ (<str>|indent('> ')) ¦ (<str>|reverse)
    (<str>|truncate(<count> + 2, <flag>, leeway=<count> % 3)) ¦ (<strs>|first)
    (<str>|wordwrap(<count>, <flag>, break_on_hyphens=<flag>)) ¦ (<str>|urlencode)
    (<dict>|urlencode) ¦ ((<str>|e) ~ s) ¦ ((<str>|e|e + <str>) ~ s) ¦ (<str>|striptags)
    (d|xmlattr(<flag>)) ¦ ((<int> * 4321)|filesizeformat(<flag>)) ¦ (<strs>|max(<flag>))
    ('%<pflags><ptype>|' % (<scalar>,)) ¦ ('%s and %r' % (<any>, <any>)) ¦ ('%(a)s%%' % <dict>)
    ('%s'|format(<any>)) ¦ ('%*d' % (<small>, <int>)) ¦ ('%s' % <any>) ¦ (<nested>|pprint)
    '{:<spec>}'.format(<scalar>) ¦ '{}{{{!r}}}{k}'.format(<any>, <any>, k=<any>)
    '{1[0]}{0.a}{0[b]:>{w}}'.format(d, <ints>, w=<count>) ¦ (<missing>|default(<str>))
nested: <any> ¦¦ [hosts, <list>] ¦ {'tree': tree * 2, 'a': (<list>, hosts)}
recase: upper ¦ lower ¦ title ¦ capitalize ¦ swapcase
casefilter: upper ¦ lower ¦ title ¦ capitalize
strip: strip ¦ lstrip ¦ rstrip
pad: center ¦ ljust ¦ rjust
slice: <bound>:<bound> ¦ :<small> ¦ <small>: ¦ ::<small> ¦ <bound>:<bound>:<small>
pflags: <nil> ¦ 8 ¦ -8 ¦ 08 ¦ + ¦ #6 ¦ .2 ¦ +010.3 ¦ .0
ptype: s ¦ r ¦ a ¦ d ¦ x ¦ X ¦ o ¦ f ¦ e ¦ g
spec: <align><sign><width><precision><ftype>
align: <nil> ¦ <nil> ¦ > ¦ *^ ¦ é< ¦ 0=
sign: <nil> ¦ <nil> ¦ <nil> ¦ +
width: <nil> ¦ 9 ¦ 012 ¦ , ¦ 011, ¦ _
precision: <nil> ¦ <nil> ¦ .2 ¦ .4
ftype: <nil> ¦ <nil> ¦ s ¦ d ¦ x ¦ b ¦ f ¦ e ¦ g ¦ %
bool: <flag> ¦ <var> is defined ¦ (<missing> is undefined) ¦¦
    (<number> <order> <number>) ¦ (<str> <order> <str>) ¦ (<ints> <order> <ints>)
    (<int> <order> <int> <order> <int>) ¦ (<any> == <any>) ¦ (<any> != <any>) ¦ (not <any>)
    (<bit> in <str>) ¦ (<any> not in <list>) ¦ (<key> in <dict>) ¦ (<any> is <test>)
    (<any> is not <test>) ¦ (<bool> and <bool> or not <bool>) ¦ (<int> is divisibleby 3)
    (<int> is <parity>) ¦ (<int> is in <ints>) ¦ (<int> is ge(<int>)) ¦ (<any> is sameas false)
    <str>.<predicate>() ¦ <str>.startswith(<bit>, <bound>) ¦ <str>.endswith((<bit>, <bit>))
order: < ¦ <= ¦ > ¦ >= ¦ ==
parity: odd ¦ even
test: none ¦ string ¦ number ¦ mapping ¦ sequence ¦ iterable ¦ boolean ¦ integer ¦ float ¦ true
    false ¦ defined ¦ lower ¦ upper ¦ callable
predicate: isalpha ¦ isdigit ¦ isalnum ¦ isspace ¦ islower ¦ isupper ¦ istitle ¦ isascii
    isidentifier ¦ isprintable
ints: ints ¦ [] ¦ [<small>, <small>, <small>,] ¦¦
    [<int>, <int>] ¦ (<ints> + <ints>) ¦ (<ints> * 2) ¦ <ints>[<slice>] ¦ (<ints>|reverse|list)
    (range(<count>)|list) ¦ (range(<small>, <small>, <small>)|list) ¦ (<ints>|sort(<flag>))
    (<ints>|select('<parity>')|list) ¦ (<ints>|reject('>', <int>)|list) ¦ (<ints>|unique|list)
    (hosts|map(attribute='cpu')|list) ¦ (<strs>|map('length')|list) ¦ (d.values()|list)
strs: words ¦¦
    [<str>, <str>] ¦ <str>.split() ¦ <str>.split(<bit>) ¦ <str>.rsplit(<bit>, <small>)
    <str>.split(none, <small>) ¦ <str>.rsplit(none, <small>) ¦ <str>.splitlines(<flag>)
    (<str>|list) ¦ (<strs>|sort(<flag>, <flag>)) ¦ (<strs>|unique(<flag>)|list)
    (<strs>|map('replace', <bit>, '_')|list) ¦ (<strs>|select|list) ¦ (d.keys()|list)
    (hosts|selectattr('up')|map(attribute='n')|list)
    (hosts|rejectattr('cpu', 'eq', <small>)|map(attribute='no.pe', default='-')|list)
    (hosts|sort(attribute='cpu,n', reverse=<flag>)|map(attribute='n')|list)
list: <ints> ¦ <strs> ¦¦
    [<any>, <any>] ¦ (<any>,) ¦ () ¦ <str>.partition(<bit>) ¦ <str>.rpartition(<bit>)
    (<list>|batch(<count>)|list) ¦ (<list>|batch(<count>, 0)|list) ¦ (<dict>|items|list)
    (<list>|slice(<count>, '-')|list) ¦ (d|dictsort(<flag>, reverse=<flag>)) ¦ (<dict>|list)
    (d|dictsort(by='value')) ¦ (hosts|groupby('net.dc', case_sensitive=<flag>)|map('first')|list)
    (hosts|groupby('cpu')|map(attribute='list')|list) ¦ (<dict>.items()|list)
dict: d ¦ {} ¦¦ {<key>: <any>, <key>: <any>} ¦ dict(<dict>, a=<any>) ¦ dict([(<key>, <any>)])
    <dict>.copy() ¦ dict(**d)
seq: <str> ¦ <list> ¦ <dict>
scalar: <int> ¦ <float> ¦ <str> ¦ <flag>
missing: nope ¦ d.nope ¦ ints[9] ¦ none.a ¦ s['nope']
any: <scalar> ¦ <scalar> ¦ none ¦ <var>|default('unset') ¦¦
    <bool> ¦ <list> ¦ <dict> ¦ <str> ¦ (<any> or <any>) ¦ (<any> and <any>)
    (<any>|default(<any>, true))
odd: <any> ¦ <any> ¦ <missing> ¦ (1 if <bool>)
misuse: <odd> + <odd> ¦ <odd> - <odd> ¦ <odd> < <odd> ¦ <odd> in <odd> ¦ <odd> == <odd>
    (<odd>)|length ¦ (<odd>)|int ¦ (<odd>)|float ¦ (<odd>)|list ¦ (<odd>)|join ¦ (<odd>)|upper
    (<odd>)[<odd>] is defined ¦ (<odd>).a is defined ¦ -(<odd>) ¦ not <odd> ¦ <odd> ~ <odd>
    (<odd>)|first ¦ (<odd>)|sort ¦ {<odd>: 1} ¦ (<odd>) is <test> ¦ <odd>
"""

STATEMENTS = r"""
text: <nil> ¦ a ¦ b. ¦ <sp> ¦ <nl> ¦ <nl><sp><sp> ¦ <sp>t<sp><nl> ¦ <cr><nl> ¦ <nl><nl> ¦ { %
simple: <small> ¦ <var> ¦ <var>|default('unset') ¦ <var>|default(0) ~ '+' ¦ 'v' ¦ ns.n ¦ <any>
body: <text> ¦ <text><show> ¦¦ <statement><text> ¦ <text><statement><statement>
    <statement><text><statement><show>
show: {{ <var>|default('unset') }} ¦ {{- <simple> }} ¦ {{ <simple> -}}
cond: <flag> ¦ <var> is defined ¦ ns.n is odd ¦ <bool>
statement: <show> ¦ [% set <var> = <simple> %] ¦ [% set <var> = <simple> %] ¦ {# c #} ¦ {#- c -#}
    [% set ns.n = ns.n + 1 %] ¦ [% set x, z = <small>, <simple> %] ¦ <mutation>
    <growth><growth><growth>{{ ns.l }}{{ ns.s }}{{ kept|default }} ¦¦
    [% if <cond> %]<body>[% endif %] ¦ [% if <cond> %]<body>[% else %]<body>[% endif %]
    [% if <cond> %]<body>[% elif <cond> %]<body>[% endif %]
    [% for <var> in <items> %]<round><round>[% endfor %]
    [% for <var> in <items> if <cond> %]<round><body>[% else %]<body>[% endfor %]
    [% for z in ints if z not in acc %]<round>[% do acc.append(z) %][% endfor %]
    [% for x, y in d|dictsort %]<round>[% endfor %]
    [% for t in tree recursive %]{{ loop.depth }}{{ t.v }}<body>({{ loop(t.kids) }})[% endfor %]
    [% with <var> = <simple>, w = <simple> %]<body>{{ w }}[% endwith %]
    [% with %]<body>[% endwith %] ¦ [% set <var> %]<body>[% endset %]
    [% set <var>|upper %]<body>[% endset %] ¦ [% filter upper|trim %]<body>[% endfilter %]
    {% raw %}<text>{{ x }}<text>[% endraw %] ¦ {%- raw -%}<text>{% if %}[% endraw %]
    [% macro m(<parameters>) %]<body><extra>[% endmacro %]<statement>{{ m(<arguments>) }}
    [% macro c(a) %]<body>{{ caller(a) }}[% endmacro %][% call(z) c(<simple>) %]<body>[% endcall %]
    {% autoescape true %}{{ <html> }}{{ <html>|safe }}{% endautoescape %}
    [% set j = joiner('|') %]{{ j() }}<body>{{ j() }}
    [% set cy = cycler(1, 2) %]{{ cy.next() }}{{ cy.current }}{{ cy.next() }}{{ cy.next() }}
html: '<&>' ¦ words ¦ d|xmlattr ¦ '<'|safe + '>' ¦ '<'|e ~ s ~ '"' ¦ '<'|e|forceescape
mutation: [% do acc.<listchange> %]{{ acc }} ¦ [% do map.<dictchange> %]{{ map }}
growth: {% set ns.l = ns.l + [<small>] %} ¦ {% set ns.s = ns.s ~ <simple> ~ '.' %}
    {% set kept = ns.l, ns.s %} ¦ {% set ns.l = ns.l + ns.l[:2] %} ¦ {% set ns.s = ns.s + s %}
    {% set ns.l = ns.l + [ns.s] %}{% set ns.s = ns.s ~ '!' ~ ns.s[:3] %}
listchange: append(<small>) ¦ extend([1, 2]) ¦ insert(<small>, 8) ¦ reverse() ¦ sort(reverse=true)
    clear() ¦ pop() ¦ remove(1)
dictchange: update({<key>: <small>}) ¦ update(k=1, a=2) ¦ pop(<key>, 0) ¦ setdefault(<key>, 4)
    clear() ¦ popitem()
items: [1, 2, 3] ¦ [] ¦ 'ab' ¦ d ¦ range(2) ¦ (4, 4, 5)
round: <body> ¦ <body> ¦ {{ loop.<loopattr> }} ¦ [% if <cond> %][% break %][% endif %]<text>
    [% if loop.index is odd %][% continue %][% endif %]
loopattr: index ¦ index0 ¦ revindex ¦ revindex0 ¦ first ¦ last ¦ length ¦ depth0 ¦ cycle('p', 'q')
    previtem|default('-') ¦ nextitem|default('-') ¦ changed(x)
parameters: <nil> ¦ x ¦ x, y=2 ¦ z=y, x=z ¦ a, z='d'
arguments: <nil> ¦ <simple> ¦ <simple> ¦ 1, 2 ¦ x=3 ¦ 1, z=4 ¦ *[1] ¦ **{'x': 1}
extra: <nil> ¦ {{ varargs }} ¦ {{ kwargs }} ¦ {{ varargs }}{{ kwargs }} ¦ {{ caller is defined }}
context: <nil> ¦ with context ¦ without context
use: <statement> ¦ [% include 'part' <context> %] ¦ [% include ['no', 'part'] %]
    [% include 'no' ignore missing %] ¦ [% for z in [1, 2] %][% include 'part' %][% endfor %]
    [% import 'lib' as lib <context> %]<statement>{{ lib.h() }}{{ lib.<var> is defined }}{{ lib }}
    [% from 'lib' import h as g, <var> <context> %]{{ g() }}<show>
block: [% block one %]<body>[% endblock %] ¦ [% block one %]<show>{{ super() }}[% endblock one %]
    <text>
setup: {% set ns = namespace(n=0, s='', l=[]) %}{% set acc, map = [1], {'a': 0} %}
program: <setup><statement><text><statement><statement><show><text>
part: <setup><body><show><text>
lib: <setup><statement>[% macro h() %]<show><body>[% endmacro %]<statement>
user: <setup><use><text><use><use><show>
base: <setup><body>[% block one %]<body>[% endblock %]<loopblock>{{ self.one() }}
loopblock: [% for z in [1, 2] %][% block two <scoped> %]<show>[% endblock %][% endfor %]
scoped: <nil> ¦ scoped
middle: {% extends 'base' %}<block>[% block two %]{{ super() }}<show>[% endblock %]
child: <text>{% extends <parent> %}<setup>[% set <var> = 1 %]<show><block><text>
parent: 'base' ¦ 'middle'
line: <text> ¦ <nl>% if <flag>:<sp><nl><text><nl><sp>% endif<nl> ¦ <sp>## note<nl> ¦ <show>
    <nl>% for z in [1,<nl>2]<nl><nl><show> % x<nl>%- endfor<nl> ¦ {% if i %}<text>{% endif %}
lines: <line><line><line>
expression: {{ <any> }} ¦ {{ <str> }} ¦ {{ <str> }} ¦ {{ <number> }} ¦ {{ <list> }} ¦ {{ <bool> }}
    {{ <misuse> }}
"""

LITERALS = {"nil": "", "sp": " ", "nl": "\n", "cr": "\r"}


def read_rules(text):
    """Maps each name to its rules that end the recursion, and to all of them."""
    rules = {}
    for name, body in re.findall(r"^(\w+): (.*(?:\n .*)*)", text, re.MULTILINE):
        parts = [re.split(r" ¦ |\n +", part.strip()) for part in body.split("¦¦")]
        rules[name] = (parts[0], [rule for part in parts for rule in part])
    return rules


RULES = read_rules(EXPRESSIONS + STATEMENTS)


def expand(rng, name, depth):
    if name in LITERALS:
        return LITERALS[name]
    if name not in RULES:
        return f"<{name}>"
    ending, every = RULES[name]
    rule = rng.choice(every if depth > 0 else ending)
    depth -= ending != every
    rule = re.sub(r"\[%", lambda _: rng.choice(["{%", "{%", "{%", "{%-", "{%+"]), rule)
    rule = re.sub(r"%\]", lambda _: rng.choice(["%}", "%}", "%}", "-%}", "+%}"]), rule)
    return re.sub(r"<(\w+)>", lambda match: expand(rng, match[1], depth), rule)


def make_case(seed):
    """A case for render/tests/tool_jinja.c."""
    rng = random.Random(seed)
    main = rng.choice(["expression"] * 6 + ["program"] * 3 + ["user", "child", "lines"])
    others = {"user": ["part", "lib"], "child": ["base", "middle"]}.get(main, [])
    files = {name: expand(rng, name, 2) for name in others}
    files["main"] = expand(rng, main, rng.randint(1, 4))
    switches = ["trim_blocks", "lstrip_blocks", "keep_trailing_newline"]
    options = {name: rng.random() < 0.3 for name in switches}
    if main == "lines":
        options |= {"line_statement_prefix": "%", "line_comment_prefix": "##"}
    if rng.random() < 0.1:
        options["newline_sequence"] = "\r\n"
    return {
        "files": files,
        "context": CONTEXT,
        "options": options,
        "allow_undefined": rng.random() < 0.3,
    }
