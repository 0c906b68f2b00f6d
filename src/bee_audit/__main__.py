from bee_audit.cli import main

main()
