"""The review of a corpus's clips, which `check.html`, `review.html` and the studio all show."""
