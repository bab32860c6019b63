# The examples name actions by their tags. In your own workflow you may pin a release's commit instead.
rules:
  unpinned-uses:
    config:
      policies:
        OWNER/helmbot: ref-pin
        actions/*: ref-pin
