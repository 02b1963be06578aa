<?php

// One of the old server's clients. It stays as it is.

declare(strict_types=1);

$task = ['type' => 'email', 'payload' => ['to' => 'new@example.com'], 'priority' => 1, 'max_retries' => 3];
$post = ['method' => 'POST', 'header' => 'Content-Type: application/json', 'content' => json_encode($task)];

echo file_get_contents('http://127.0.0.1:9501/', context: stream_context_create(['http' => $post])), "\n";
