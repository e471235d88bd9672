"""The pages of terms and announcements, and the parts that the centre adds to other pages."""
