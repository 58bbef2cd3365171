key: [sku]
rules:
  - description: The SKU is written like TOO-1010
    category: Conformity
    column: sku
    expression: sku RLIKE '^[A-Z]{3}-[0-9]{4}$'
  - description: Every product has a price
    category: Validity
    column: list_price
    expression: list_price > 0
  - description: The weight is believable, and not in grams
    category: Accuracy
    column: weight_kg
    expression: weight_kg BETWEEN 0.01 AND 50
    blanks: fail
  - description: The category is more specific than "Other"
    category: Relevance
    column: category
    expression: category <> 'Other'
    severity: warning
