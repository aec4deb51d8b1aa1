"""What the service stores: its queue, uploads, tokens and audit log."""
