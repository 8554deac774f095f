"""All that exists for the configs of RETURNN. The core never imports it."""
