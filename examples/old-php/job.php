<?php

// Runs once for each job, without the SDK. The payload is on standard input, and the exit code is the verdict.

declare(strict_types=1);

$payload = json_decode(file_get_contents('php://stdin'), true);

switch (getenv('DROVER_JOB_TYPE')) {
    case 'resize':
        echo "resized photo {$payload['photo']}";
        break;
    default:
        fwrite(STDERR, "no such task\n");
        exit(1);
}
