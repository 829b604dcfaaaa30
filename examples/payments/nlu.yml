# Requests to a bank's assistant, in Rasa's format. They are model-written and model-labelled.
version: "3.1"
nlu:
- intent: move_money
  examples: |
    - move [200](amount) [euros](currency) from [savings]{"entity": "account", "role": "from"} to [checking]{"entity": "account", "role": "to"} [tomorrow](date)
    - transfer [50](amount) [dollars](currency) to [savings]{"entity": "account", "role": "to"} from my [current account]{"entity": "account", "role": "from"}
    - please move [1,500](amount) [pounds](currency) from [checking]{"entity": "account", "role": "from"} to my [credit card]{"entity": "account", "role": "to"} on [Friday](date)
    - put [75.50](amount) [EUR](currency) into my [rainy day fund]{"entity": "account", "role": "to"} [today](date)
    - take [300](amount) [bucks](currency) out of [savings]{"entity": "account", "role": "from"} on [3 May](date)
    - send [20](amount) [quid](currency) from my [rainy day fund]{"entity": "account", "role": "from"} to my [visa]{"entity": "account", "role": "to", "value": "credit"}
    - I want to move [2,000](amount) [dollars](currency) into [checking]{"entity": "account", "role": "to"} [next week](date)
    - from my [credit card]{"entity": "account", "role": "from"}, move [90](amount) [euros](currency) to [savings]{"entity": "account", "role": "to"}
    - top up my [current account]{"entity": "account", "role": "to"} with [120](amount) [pounds](currency) from [savings]{"entity": "account", "role": "from"}
    - transfer [$](currency)[45](amount) from [checking]{"entity": "account", "role": "from"} to [savings]{"entity": "account", "role": "to"} [in two weeks](date)
    - can you move [€](currency)[1,250.75](amount) to my [savings account]{"entity": "account", "role": "to"} on [12 June](date)
    - [tomorrow](date), shift [600](amount) [USD](currency) out of my [checking account]{"entity": "account", "role": "from"} into my [rainy day fund]{"entity": "account", "role": "to"}
    - move money from my [savings account]{"entity": "account", "role": "from"} on [Monday](date)
    - move [£](currency)[15](amount) to [checking]{"entity": "account", "role": "to"} [in three days](date)
- intent: pay_invoice
  examples: |
    - pay invoice [INV-20418](invoice) [tomorrow](date)
    - settle [INV-7731](invoice) from [checking]{"entity": "account", "role": "from"} on [Tuesday](date)
    - please pay [INV-90012](invoice) with my [credit card]{"entity": "account", "role": "from"}
    - pay [400](amount) [euros](currency) towards invoice [INV-5120](invoice) [next month](date)
    - I need to pay an invoice [today](date)
    - pay the bill from my [current account]{"entity": "account", "role": "from"} on [28 February](date)
    - can you settle my open invoice [in two days](date)
    - pay my bill
- intent: check_balance
  examples: |
    - what is in my [savings](account)?
    - how much is on my [credit card](account)
    - show the balance of [checking](account)
    - balance of my [rainy day fund](account) in [dollars](currency)
    - what was in my [current account](account) [yesterday](date)?
    - how much do I owe on my [visa](account)
    - how much money do I have
    - what's my balance

- synonym: savings
  examples: |
    - savings account
    - rainy day fund
- synonym: checking
  examples: |
    - checking account
    - current account
- synonym: credit
  examples: |
    - credit card

- lookup: account
  examples: |
    - savings
    - savings account
    - rainy day fund
    - checking
    - checking account
    - current account
    - credit card
    - visa
    - pension

- regex: invoice
  examples: |
    - \bINV-\d{4,6}\b
