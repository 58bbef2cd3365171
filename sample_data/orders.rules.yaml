# workbench check orders.csv --rules orders.rules.yaml --table customers=customers.csv
key: [order_id]
rules:
  - description: Quantity is a positive number
    category: Validity
    column: quantity
    expression: quantity > 0
  - description: Shipped orders have a ship date
    category: Completeness
    column: ship_date
    where: status IN ('shipped', 'delivered')
    expression: ship_date IS NOT NULL
  - description: Each order is recorded once
    kind: unique
    columns: [order_id]
    severity: fatal
  - description: The customer is in the customer list
    kind: exists
    columns: [customer_id]
    table: customers
    blanks: fail
  - description: The total is quantity times unit price
    category: Accuracy
    column: total
    expression: total = quantity * unit_price
  - description: Orders ship within 14 days
    category: Timeliness
    column: ship_date
    expression: datediff(ship_date, order_date) BETWEEN 0 AND 14
    severity: warning
  - description: The SKU is written like TOO-1010
    category: Conformity
    column: sku
    expression: sku RLIKE '^[A-Z]{3}-[0-9]{4}$'
  - description: The channel says more than "other"
    category: Relevance
    column: channel
    expression: channel <> 'other'
    severity: warning
  - description: The status is one of the four agreed words
    category: Conformity
    column: status
    expression: status IN ('new', 'shipped', 'delivered', 'cancelled')
