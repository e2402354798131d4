# In this directory: millrace test
definition: >
  http
  | lookup --table=customers.csv --key=payload.customer --into=buyer --missing=fail
  | window --key=payload.buyer.country --time=payload.at --size=1m --compute.revenue='sum(payload.amount)'
  | log
cases:
  - name: adds up the orders of each country
    input:
      - '{"customer":1,"at":"2027-01-01T10:00:05Z","amount":0.1}'
      - '{"customer":3,"at":"2027-01-01T10:00:50Z","amount":0.2}'
    output:
      - '{"key":"NO","start":"2027-01-01T10:00:00.000Z","end":"2027-01-01T10:01:00.000Z","revenue":0.3}'
  - name: closes the minute when the shop is quiet, and keeps a late order
    clock: 2027-01-01T10:00:05Z
    input:
      - '{"customer":2,"at":"2027-01-01T10:00:05Z","amount":7}'
      - wait: 2m
      - '{"customer":2,"at":"2027-01-01T10:00:30Z","amount":1}'
    output:
      - '{"key":"IT","start":"2027-01-01T10:00:00.000Z","end":"2027-01-01T10:01:00.000Z","revenue":7}'
    failed: [is late]
