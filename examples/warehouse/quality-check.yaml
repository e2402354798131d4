- dataCheckType: negative check
  rule: $column < 0
  errorType: error
