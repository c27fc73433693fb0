# Runs the public checks on each push. This score is advice: your grade comes from your instructor's run.
check:
  image: python:3.12-slim
  timeout: 15 minutes
  interruptible: true
  script:
    - python -P -m pip install --quiet -r requirements.txt
    - python -P -m grader check --junit junit.xml --html report.html
  artifacts:
    when: always
    expire_in: 14 days
    paths:
      - report.html
    reports:
      junit: junit.xml
