"""Where everything a sweep knows is kept: a folder or an S3 prefix."""
