"""Settings: each is declared once, as a typed field that Pydantic checks and stores."""
