- id: keepnet-check
  name: keepnet check
  description: Finds broken links and anchors in Markdown and HTML files, without the network.
  entry: keepnet check --offline --quiet
  language: python
  types_or: [markdown, html]
  require_serial: true
