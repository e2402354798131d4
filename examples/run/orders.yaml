# millrace run --config examples/run/orders.yaml < examples/run/orders.csv
definition: >
  stdin
  | parse --format=csv
  | validate
  | large: filter
  | stdout
properties:
  app.validate.error.has-id: payload.id != ''
  app.large.expression: T(Double).valueOf(payload.amount) >= ${MINIMUM:100}
failed: failed-orders.jsonl
