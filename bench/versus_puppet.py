"""An unchanged run of templated files, beside Debian's `puppet apply` if it is installed."""

from pathlib import Path

from measure import Bench, timed

from harness import Fleet

PEER = Path("/usr/bin/puppet")
MANIFEST = """\
Integer[1, COUNT].each |$site| {
  file { "OUT/site${site}.conf":
    mode    => '0644',
    content => epp('sites/site.epp', { site => $site, owner => 'nobody' }),
  }
}
"""
TEMPLATE = """\
# For <%= $owner %>
<% 20.each |$n| { -%>
upstream <%= $facts['kernel'] %>:<%= 9000 + $site + $n %>;
<% } -%>
"""
# Without this, Facter would ask the network for a cloud's metadata.
FACTER_CONF = 'facts : { blocklist : [ "EC2", "GCE", "az_metadata", "cloud" ] }\n'
FACTER_CONF_PATH = Path("/etc/facter/facter.conf")


def write_site(folder: Path, files: int) -> list[str]:
    """Returns the words that apply it."""
    (folder / "out").mkdir()
    (folder / "modules/sites/templates").mkdir(parents=True)
    (folder / "modules/sites/templates/site.epp").write_text(TEMPLATE)
    manifest = MANIFEST.replace("COUNT", str(files)).replace("OUT", f"{folder}/out")
    (folder / "site.pp").write_text(manifest)
    return ["apply", f"--modulepath={folder}/modules", f"{folder}/site.pp"]


def has_peer() -> bool:
    return PEER.is_file() and PEER.read_bytes().startswith(b"#!")


def run(bench: Bench) -> None:
    bench.heading("Puppet manifests, masterless")
    files = bench.size(200, 5)
    with Fleet(bench.bin_dir) as fleet:
        words = write_site(fleet.folder, files)
        solo = fleet.masterless()
        solo.run("puppet", *words).check()
        words.append("--detailed-exitcodes")  # So a run that changes anything fails.

        def applied(text: str) -> bool:
            return "Applied catalog" in text and len(list(fleet.folder.glob("out/*"))) == files

        ours, theirs = timed(solo.argv("puppet", *words), applied, bench.runs), None
        if has_peer() and FACTER_CONF_PATH.exists() and "EC2" in FACTER_CONF_PATH.read_text():
            own = [f"--{name}dir={fleet.folder}/peer" for name in ("conf", "var", "ssl", "public")]
            theirs = timed([PEER, *words, *own, "--log_level=notice"], applied, bench.runs)
        elif has_peer():
            print(f"  To time Puppet too, put this in {FACTER_CONF_PATH}: {FACTER_CONF}", end="")
    bench.report(f"{files} unchanged templated files", ours, ("Puppet", theirs), at_least=100)
