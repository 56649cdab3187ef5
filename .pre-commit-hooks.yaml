- id: keepnet-check
  name: keepnet check
  description: Finds broken links and anchors in Markdown and HTML files, without the network.
  entry: python -m keepnet.cli.pre_commit
  language: python
  pass_filenames: false
  always_run: true
