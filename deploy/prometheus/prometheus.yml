# Scrapes the API of each top, and of any relay that has one. See docs/monitoring.md.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: mangrove
    scheme: https
    basic_auth:
      username: prometheus
      password_file: mangrove-password
    static_configs:
      - targets: ["top1.example.com:8000", "top2.example.com:8000"]
