"""From a CT to the lumen, shell, surface and centerline of the colon."""
