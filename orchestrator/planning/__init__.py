"""From a sweep file to cells, their identities and their estimates."""
