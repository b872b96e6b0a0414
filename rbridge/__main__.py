from rbridge.cli import main

main()
