"""What any part may use: safe files, locks, progress, and users' text in markup."""
