definition: >
  http
  | validate --error.positive="payload.amount > 0"
  | header-enricher --headers="size=payload.amount > 100 ? 'large' : 'small'"
  | log
cases:
  - name: labels a large order
    input: ['{"id":1,"amount":250}']
    output:
      - payload: '{"amount": 250, "id": 1}'
        headers: { size: large }
  - name: refuses a refund
    input: ['{"id":2,"amount":-5}']
    failed: [breaks the rule "positive"]
