key: [customer_id]
rules:
  - description: Each customer is recorded once
    kind: unique
    columns: [customer_id]
  - description: Every customer has an email address
    category: Completeness
    column: email
    expression: email IS NOT NULL
    severity: warning
  - description: The email address is well formed
    category: Validity
    column: email
    expression: email RLIKE '^[^@ ]+@[^@ ]+[.][a-z]+$'
  - description: The country is a two-letter ISO code
    category: Conformity
    column: country
    expression: length(country) = 2 AND country <> 'UK'
  - description: The name has no spaces at its ends
    category: Conformity
    column: name
    expression: name = trim(name)
    severity: warning
  - description: Nobody became a customer in the future
    category: Timeliness
    column: customer_since
    expression: customer_since <= current_date()
  - description: The credit limit is an amount of zero or more
    category: Validity
    column: credit_limit
    expression: credit_limit >= 0
  - description: The city is a city, not a region
    category: Relevance
    column: city
    expression: city NOT IN ('Europe', 'Africa', 'North America')
    severity: warning
