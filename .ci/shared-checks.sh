# shellcheck shell=bash disable=SC2034
# Which checks in ../shared must pass. .ci/run reads this.

# Files and folders under conformance/cases.
conformance_cases=(
    ansible
    args
    cmd
    compile
    file
    grains
    jinja
    masterless
    modules
    output
    pillar
    puppet
    system
    tree
    yaml
)

# Every scenario of acceptance/faults runs, but for these.
faults_left_out=()
