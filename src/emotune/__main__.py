from emotune.cli.main import main

main()
