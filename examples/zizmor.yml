# The examples name helmbot by its tag. In your own workflow you may pin a release's commit instead.
rules:
  unpinned-uses:
    config:
      policies:
        OWNER/helmbot: ref-pin
