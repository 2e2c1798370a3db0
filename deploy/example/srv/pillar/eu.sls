time_server: ntp.eu.example.com
