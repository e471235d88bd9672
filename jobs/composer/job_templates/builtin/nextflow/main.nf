// An example: two jobs each print a line.

process greet {
    time '5m'
    memory '500 MB'

    input:
    val sample

    output:
    stdout

    script:
    """
    echo Sample ${sample} ran on \$(hostname)
    """
}

workflow {
    greet(channel.of('a', 'b')).view()
}
