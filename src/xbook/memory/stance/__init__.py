"""Stances on claims: taught by examples, judged post by post, and turned into intervals."""
