"""Results to statistics, tables, figures and a page. Needs no Ray, MLflow or torch."""
