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
    yaml
    tree/custom-python-module.yaml
    tree/environments.yaml
    tree/event-and-reactor.yaml
    tree/highstate-from-master.yaml
    tree/jobs-and-batches.yaml
    tree/key-lifecycle.yaml
    tree/mine-schedule-and-copy.yaml
    tree/orchestrate.yaml
    tree/pillar-and-grains.yaml
    tree/remote-commands-and-listings.yaml
    tree/stopped-minion.yaml
    tree/syndic-two-hosts.yaml
    tree/syndic-two-levels.yaml
    tree/targeting.yaml
)

# Every scenario of acceptance/faults runs, but for these.
faults_left_out=()
