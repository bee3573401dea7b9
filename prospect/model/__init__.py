"""From evidence and deposits to a validated model."""
