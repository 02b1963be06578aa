<?php

// Writes what the framework's add_to_queue() writes. The application's calls stay as they are.

declare(strict_types=1);

$redis = new Redis();
$redis->connect('127.0.0.1', 6379);
$addToQueue = function (string $class, array $data, int $delay = 0) use ($redis): void {
    $entry = ['ctime' => time(), 'class_name' => $class, 'data' => $data] + ($delay > 0 ? ['delay' => $delay] : []);
    $redis->rPush('yiluphp_queuedefault', json_encode($entry));
};

$addToQueue('send_email', ['to' => 'later@example.com'], delay: 2);
$addToQueue('send_email', ['to' => 'now@example.com']);
$addToQueue('send_email', ['to' => '']);
