"""Evidence across instruments. Weather moves a dam's stations together, and damage does not."""
