"""From production traces to regression tasks and verified fixes."""
