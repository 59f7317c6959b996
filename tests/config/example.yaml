target_accounts:
  - {handle: "@account1", priority: high, themes_of_interest: [AI, startups]}
  - {handle: "@account2", priority: medium, themes_of_interest: [regulation, policy]}
schedule: {scrape_time: "06:00", publish_time: "08:00", timezone: UTC}
book_settings: {target_word_count: 5000, min_chapters: 3, max_chapters: 7, style: analytical}  # or narrative, summary
quality_thresholds: {min_overall_score: 0.7, min_source_accuracy: 0.8, require_human_review_below: 0.75}
memory: {retention_days: 90, consolidation_frequency: weekly}
context_limits: {orchestrator: 50000, scraper: 20000, analyzer: 80000, synthesizer: 100000, writer: 80000, editor: 60000}
claims:                               # claims to follow, beside those that a model finds
  - text: Open-weight models should be regulated
    examples: open-weights.csv        # optional, relative to this file; columns text,stance (for, against, none)
