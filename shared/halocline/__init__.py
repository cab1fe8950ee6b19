"""Maps, detectors and messages for passive sonar and electromagnetic sensor feeds."""
