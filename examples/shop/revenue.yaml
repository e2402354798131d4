# The paid revenue of each country and hour. In this directory: millrace run --config revenue.yaml
definition: >
  file --path=orders.jsonl --mode=lines
  | lookup --table=customers.csv --key=payload.customer --into=buyer
  | join --with=payments --key=payload.id --with-key=payload.orderId --time=payload.at --within=30m
  | window --key=payload.left.buyer.country --time=payload.left.at --size=1h
  --compute.revenue='sum(payload.left.amount)' --compute.orders='count()'
  | stdout
feeds:
  - file --path=payments.jsonl --mode=lines > :payments
