# Written and labelled by a model. Some bytes are above 127, which a `char` holds differently on x86 and on Arm.
nlu:
  - intent: book
    examples: |
      - book a flight to [Oslo](city) for [Monday](day)
      - I need a ticket to [São Paulo](city)
      - get me to [Zürich](city) [tomorrow](day)
      - book a train to [Rome](city) on [Friday](day)
      - a seat to [New York](city), please
      - I need to go to [Москва](city) [today](day)
      - one ticket to [Kraków](city) for [next week](day)
      - get me a flight to [Lima](city)
  - intent: weather
    examples: |
      - will it rain in [Oslo](city) [tomorrow](day)?
      - how warm is it in [Málaga](city)
      - what’s the weather in [Rome](city) on [Sunday](day)
      - is it cold in [Tromsø](city) [today](day)?
      - the weather in [Cape Town](city), please
      - will it snow [next week](day)
      - is it sunny in [Αθήνα](city)
      - how cold will it be on [Monday](day)?
  - intent: cancel
    examples: |
      - cancel my trip to [Lima](city)
      - I can’t travel on [Friday](day)
      - please cancel the ticket for [tomorrow](day)
      - call off my flight to [New York](city)
      - cancel everything
      - I no longer want to go to [İzmir](city)
      - drop my booking for [Sunday](day)
      - cancel the train to [Zürich](city) [today](day)
