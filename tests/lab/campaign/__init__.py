"""A seeded fault campaign: break real runs at random moments, mend, resume, and check that nothing was lost or left."""
