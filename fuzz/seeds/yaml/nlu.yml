version: "3.1"
nlu:
- &first
  intent: go
  examples: |
    - to [Oslo](city) or [NYC](city:New York)
    - from [Rome]{"entity": "city", "role": "from"} [now][{"entity": "a"}, {"entity": "b"}]
- <<: *first
  intent: faq/again
- intent: greet
  examples:
  - text: |
      hello
    metadata: {mood: [good]}
- synonym: New York
  examples: "- NYC"
---
nlu: [{regex: zip, examples: ["\\d{5}"]}, {lookup: city, examples: ~}]
