base:
  'eu-*': [eu]
  'us-*': [us]
