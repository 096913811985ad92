"""What a sweep needs on a cluster's head: to outlive the connection, and to leave nothing running."""
