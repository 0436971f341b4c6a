"""What is new, rising and fading: trends, the digest, and the webhook."""
