/var/tmp/{{ grains['id'] }}.conf:
  file.managed:
    - contents: time_server {{ pillar['time_server'] }}
