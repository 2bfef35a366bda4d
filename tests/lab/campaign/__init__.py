"""A seeded fault campaign: break real runs at random moments, repair, resume, and check that nothing is lost."""
