"""What people read: tables and charts."""
