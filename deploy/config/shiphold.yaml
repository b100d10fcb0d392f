# Add your models and experiments; `shiphold init` writes an example. Edits apply as you save them.

models:
  large:
    url: https://api.openai.com/v1
    model: gpt-4o
    api_key_env: OPENAI_API_KEY
    price: {input: 2.50, cached_input: 1.25, output: 10.00}   # per million tokens; use your own

routes:
  support: large

kafka:
  brokers: [kafka:9092]

clickhouse:
  url: http://clickhouse:8123
  username: shiphold
  password_env: CLICKHOUSE_PASSWORD
  allow_cleartext_password: true   # the Compose network does not leave this host
