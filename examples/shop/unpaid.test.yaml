definition: >
  :orders > join --with=payments --key=payload.id --with-key=payload.orderId --time=payload.at --within=30m --type=left
  | filter --expression='payload.right == null'
  | transform --expression=payload.left.id
  > :unpaid
cases:
  - name: reports the order that has no payment after half an hour
    clock: 2027-01-01T10:05:00Z
    input:
      - '{"id":101,"at":"2027-01-01T10:00:00Z"}'
      - '{"id":102,"at":"2027-01-01T10:00:01Z"}'
      - { to: payments, payload: '{"orderId":101,"at":"2027-01-01T10:05:00Z"}' }
      - wait: 1h
      - { to: payments, payload: '{"orderId":102,"at":"2027-01-01T11:05:00Z"}' }
    output: ['102']
