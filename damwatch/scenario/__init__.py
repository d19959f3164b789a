"""What the instruments would read under planned loads. Nothing here is stored."""
