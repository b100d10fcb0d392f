# Add your models and experiments, and the addresses of your Kafka and ClickHouse.

models:
  large:
    url: https://api.openai.com/v1
    model: gpt-4o
    api_key_env: OPENAI_API_KEY
    price: {input: 2.50, cached_input: 1.25, output: 10.00}   # per million tokens; use your own

routes:
  support: large

spool:
  max_mb: 4096                     # keep it below the size of a router's volume

kafka:
  brokers: [kafka:9093]
  tls: true
  sasl: scram-sha-512
  username: shiphold
  password_env: KAFKA_PASSWORD

clickhouse:
  url: https://clickhouse:8443
  username: shiphold
  password_env: CLICKHOUSE_PASSWORD
