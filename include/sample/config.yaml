# The sample's book. Every account, post and event in it is fictional.
book_settings:
  title: The Skerrow Daybook
  target_word_count: 1600

source:
  files: [posts.jsonl]

target_accounts:
  - {handle: "@skerrow_bugle", priority: high, themes_of_interest: [bridge, council]}
  - {handle: "@skerrow_harbour", priority: high, themes_of_interest: [harbour, boats]}
  - {handle: "@skerrow_skipper", priority: medium, themes_of_interest: [ferry, bridge]}
  - {handle: "@skerrow_doctor", priority: medium, themes_of_interest: [bridge, patients]}
  - {handle: "@skerrow_bakes", priority: medium, themes_of_interest: [bridge, shops]}
  - {handle: "@skerrow_library", priority: medium, themes_of_interest: [books, history]}
  - {handle: "@skerrow_fixit", priority: medium, themes_of_interest: [engineering, repairs]}
  - {handle: "@skerrow_birder", priority: low, themes_of_interest: [wildlife]}

claims:
  - id: bridge
    text: Skerrow should replace its ferry with a bridge
    examples: bridge-examples.csv
