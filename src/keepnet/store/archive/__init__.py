"""The archive: WARC records, in segments that are files or objects on S3."""
