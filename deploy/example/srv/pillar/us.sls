time_server: ntp.us.example.com
